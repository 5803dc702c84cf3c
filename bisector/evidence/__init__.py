"""From a hash, or from two drivers that disagree, to what a maintainer can act on."""

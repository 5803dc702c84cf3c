"""From the errors of a build to a patch that cures them."""

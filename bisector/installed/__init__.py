"""The ICDs and libraries that are installed on this machine."""

"""What is installed on this machine: its ICDs, libraries and packages, and how they changed."""

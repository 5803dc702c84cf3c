"""Read a kernel: its includes, its signature and its made-up inputs."""

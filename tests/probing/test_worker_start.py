import subprocess
import sys


def test_the_worker_imports_no_schema():
    """Every run starts a worker, and importing the schemas would slow each one."""
    code = "import sys, bisector.probing.worker.job; print(*sys.modules)"
    modules = subprocess.check_output([sys.executable, "-c", code], text=True).split()
    assert "pyopencl" in modules
    assert not {"pydantic", "yaml", "bisector.recipe"} & set(modules)

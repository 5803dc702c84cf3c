cts: test_basic hostptr

"""Which lines the tests ran. LLVM's files are read here, since few machines have the matching llvm-cov."""

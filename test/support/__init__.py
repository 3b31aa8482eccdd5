"""What the tests share. Benchmarks may import it too."""

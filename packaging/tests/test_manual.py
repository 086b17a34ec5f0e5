from harness import main

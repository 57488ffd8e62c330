"""`python -m nmt`, which is also what `torchrun -m nmt` starts."""

from nmt.cli.main import main

if __name__ == "__main__":
    main()

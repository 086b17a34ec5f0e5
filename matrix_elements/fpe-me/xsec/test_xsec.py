"""Where fpe-me xsec stops. tests/test_command.py has its values."""

from harness import FPE_ME, CommandTest, main


class Stopping(CommandTest):
    def test_it_says_if_the_accuracy_asked_for_is_not_reached(self) -> None:
        for options, warns in ([], False), (["--accuracy", "0.5"], False), (["--accuracy", "1e-6"], True):
            result = self.call(FPE_ME, "xsec", "g g > t t~", "--events", "2000", *options)
            self.assertEqual((result.returncode, "error is above --accuracy" in result.stderr), (0, warns))


if __name__ == "__main__":
    main()

"""Runs `vllm bench serve` itself, with no GPU. It takes that command's flags."""

import vllm.platforms

from no_device import NoDevice


def main() -> None:
    vllm.platforms.current_platform = NoDevice()

    # These read the platform as they are imported.
    from vllm.benchmarks import serve
    from vllm.utils import FlexibleArgumentParser

    parser = FlexibleArgumentParser(description=__doc__)
    serve.add_cli_args(parser)
    serve.main(parser.parse_args())


if __name__ == "__main__":
    main()

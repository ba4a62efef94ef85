"""Train as a Ray job: `ray job submit -- python ray_jobs/train.py [ARGUMENT...]`.

With no arguments this trains on the sample corpus. Otherwise it takes the options of `srtop train`,
or `--grid FILE` and the options of `srtop grid`.
"""

from srtop.cli.job import main

if __name__ == "__main__":
    main()

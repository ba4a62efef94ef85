"""Parse Parquet as a Ray job, with the options of `srtop batch`:

ray job submit -- python ray_jobs/parse.py --model DIR --input PATH --output DIR
"""

import sys

from srtop.cli.main import main

if __name__ == "__main__":
    sys.argv.insert(1, "batch")
    main()

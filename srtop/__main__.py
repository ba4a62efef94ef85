from srtop.cli.main import main

main()

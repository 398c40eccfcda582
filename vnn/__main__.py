from vnn.jobs.cli import main

main()

from vnn.cli.main import main

main()

from limbal.cli.main import main

main()

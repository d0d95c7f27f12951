from limbal.cli import main

main()

from toten.cli.app import main

main()

from brenier.cli import main

main()

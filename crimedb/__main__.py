from crimedb._cli import main

main(prog_name="crimedb")

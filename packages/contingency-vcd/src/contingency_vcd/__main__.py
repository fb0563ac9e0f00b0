from .cli import main

main(prog_name="contingency-vcd")

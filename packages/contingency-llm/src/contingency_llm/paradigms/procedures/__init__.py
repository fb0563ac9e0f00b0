"""Three more procedures on two buttons: foraging, amounts and melioration."""

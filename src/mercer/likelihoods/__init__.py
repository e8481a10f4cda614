"""How a target relates to the function that a machine fits, with one class for each kind of target."""

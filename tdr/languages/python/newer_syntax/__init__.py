"""Reading the syntax that a project's Python may have, and the one that runs TDR may lack."""

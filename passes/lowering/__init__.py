"""The passes between a scheduled module and a back end."""

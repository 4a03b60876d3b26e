"""The public functions, each in a blocking form and an awaited one."""

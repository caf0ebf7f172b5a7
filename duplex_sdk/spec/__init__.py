"""What a game and a cast are, as plain numbers and names. Only numpy is needed, so the runtime shares all of it."""

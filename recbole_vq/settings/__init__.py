"""How a setting is declared, and the settings that are no one model's."""

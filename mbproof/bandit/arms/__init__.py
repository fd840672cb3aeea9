"""What is known of the arms."""

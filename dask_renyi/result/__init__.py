"""What users get back, and the declaration of everything that a result store holds."""

"""The test cases: which calls they make, their right results, and their JSON form."""

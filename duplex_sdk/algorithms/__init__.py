"""The learners, and the parts that any learner needs."""

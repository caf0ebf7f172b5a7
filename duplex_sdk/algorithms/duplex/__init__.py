"""DUPLEX (Leon et al., 2024), and DOMiNO (Zahavy et al., 2022) on the same learner."""

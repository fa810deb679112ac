"""Naming bursts: the dispatcher, its channel cache, and the searches that span several bursts."""

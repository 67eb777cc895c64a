"""The papers. Imports torch only, and touches no file and no process group."""

"""Runs the tests on a build of Opsmith that is under the compiler's sanitizers."""

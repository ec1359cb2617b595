"""Bad input for the generator: mutated schemas, and schemas at and past its limits."""

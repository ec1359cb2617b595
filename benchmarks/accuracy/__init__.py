"""The worst errors of pointwise ops: the search for them, their record, and the docs' page."""

# Level 4: compare every graph with eager, and minify a wrong result.
version: 1
accuracy: on
reduce: true
keep_bundle: false

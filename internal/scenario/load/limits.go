package load

// These are far above real files, and low enough to be reached in a moment. docs/limits.md states them.
const (
	maxFileBytes = 64 << 20
	// maxDepth bounds the nesting of YAML, and that of variables.
	maxDepth = 200
	// maxAliasValues bounds what aliases add to a file.
	maxAliasValues = 250_000
	// maxNestedVars bounds the variables that a scenario reaches through other variables.
	maxNestedVars = 100_000
	// maxAddedBytes bounds the text that aliases add to a file, and variables to a scenario.
	maxAddedBytes = 16 << 20
)

package adapters

// Operation is one thing that the model may ask an adapter to do.
type Operation struct {
	Name   string  `json:"name"` // lower-case letters, digits and underscores
	About  string  `json:"about"`
	Params []Param `json:"params"`
	// Changes marks an operation with an effect. It needs a person's approval
	// unless the fleet file lists it as unattended.
	Changes bool `json:"changes"`
	// Repeatable says that a change happens once however often it is performed with
	// one key, because the service deduplicates or the adapter looks first. Any
	// other change whose outcome is unknown is left for the operator.
	Repeatable bool `json:"repeatable"`
}

// Type is the type of a parameter.
type Type string

// The types of parameter.
const (
	Text    Type = "text"
	Integer Type = "integer"
	Number  Type = "number"
	Boolean Type = "boolean"
)

// Param is one typed parameter of an operation.
type Param struct {
	Name     string `json:"name"`
	About    string `json:"about,omitempty"`
	Type     Type   `json:"type"`
	Optional bool   `json:"optional,omitempty"`
	// The rest limit Text.
	OneOf     []string `json:"one_of,omitempty"`
	MaxLength int      `json:"max_length,omitempty"` // in characters; zero means 65,536
	Pattern   string   `json:"pattern,omitempty"`    // RE2, matched against the whole value
}

// Call is one attempt at an operation.
type Call struct {
	Operation string
	// Args holds validated values. Numbers and booleans are written as in JSON.
	Args map[string]string
	// Key is the same for every attempt at one effect, and differs between effects.
	// It is 32 hexadecimal digits.
	Key string
	// Repeat says that an earlier attempt may have taken effect.
	Repeat bool
	// Observed merges the [Result.Observed] of everything that the model had been
	// shown in this turn when it made the call.
	Observed map[string]string
}

// Result is what an operation gave.
type Result struct {
	// Text goes to the model, wrapped and cut to fit, so the best should come first.
	// Blank lines separate passages, and a passage starts with its source.
	Text string
	// Receipt names in a few words what a change touched, such as a file's path.
	Receipt string
	// Observed maps what was read to its version, so that a later change can refuse
	// to overwrite something that the model has not seen.
	Observed map[string]string
}

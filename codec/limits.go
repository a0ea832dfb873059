package codec

// Limits on users' input. Validation enforces them, and a reader checks them
// as it goes, so that it can refuse before it has built anything large.
const (
	MaxText       = 64 << 20 // bytes of one file
	MaxValueText  = 16 << 10 // bytes of one text, set or label
	MaxDepth      = 32       // levels of nesting, and layers of a schema
	MaxAttributes = 1024     // of one schema

	MaxHosts = 1_000_000 // of one inventory
	MaxUnits = 1 << 28   // of one inventory

	MaxHostUnits        = 1 << 16 // of one host, of all kinds together
	MaxLabels           = 1024    // of one host
	MaxPool      Amount = 1 << 60 // in one host's pools of one kind
)

const (
	maxName    = 255  // bytes in the name of a host, kind, layer, attribute or label
	maxChoices = 4096 // of one attribute
	maxSetBits = 256  // in a bitstring of flags
	maxKinds   = 1024 // of one inventory, since each has a shape in every summary above it

	maxHostCPUs  = 1 << 18   // hardware threads
	maxIndex     = 1<<30 - 1 // of a unit, CPU, die, package or NUMA node
	maxLinks     = 1 << 16
	maxNUMAPairs = 1 << 20
)

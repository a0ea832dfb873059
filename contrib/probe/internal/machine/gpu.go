package machine

// This file is what every reader must know of GPUs to agree on them.

// PCI vendor ids.
const (
	PCINVIDIA = 0x10de
	PCIAMD    = 0x1002
	PCIIntel  = 0x8086
)

// PCIVendor names a maker of GPUs by its PCI id, or returns "".
func PCIVendor(id uint64) string {
	switch id {
	case PCINVIDIA:
		return "NVIDIA"
	case PCIAMD:
		return "AMD"
	case PCIIntel:
		return "Intel"
	}
	return ""
}

// ComputeOnly reports whether a PCI device is a GPU by its vendor and class
// alone. A VGA controller may be no more than a server's console.
func ComputeOnly(vendor, class uint64) bool {
	const controller3D, otherDisplay, accelerator = 0x0302, 0x0380, 0x1200
	return vendor == PCINVIDIA && class == controller3D ||
		vendor == PCIAMD && (class == otherDisplay || class == accelerator)
}

// PartitionIndex numbers a compute partition of the host's nth GPU, so that
// dividing one GPU changes no other's index.
func PartitionIndex(n, partition int) int { return MaxPartitions*(n+1) + partition }

// MaxPartitions bounds the partitions of one GPU.
const MaxPartitions = 1000

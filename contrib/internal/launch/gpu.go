package launch

import (
	"cmp"
	"fmt"
	"io/fs"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/gohard/go-hard/codec"
	"github.com/gohard/go-hard/hard"
)

var (
	amdID      = regexp.MustCompile(`^(?i:GPU-)?([[:xdigit:]]{16})$`)
	nvidiaID   = regexp.MustCompile(`^(MIG-[\w/-]+|GPU-[\w-]+)$`)
	pciAddress = regexp.MustCompile(`^([[:xdigit:]]{4,8}):([[:xdigit:]]{2}):([[:xdigit:]]{2})\.[0-7](?:/(\d{1,4}))?$`)
)

// firstPartition is the lowest index that an inventory gives a partition of a GPU.
const firstPartition = 1000

// ShowGPUs returns an environment in which CUDA and ROCm see the GPUs among some resources,
// and no others. Root is this machine's file system.
//
// A GPU goes by its UUID where it has one. Neither library takes a PCI address, so the
// others go by number, as their driver counts them.
func ShowGPUs(env []string, resources []hard.Resource, root fs.FS) ([]string, error) {
	var cuda, rocr, hip []string
	seen := map[string]bool{}
	for _, r := range resources {
		if r.Kind != codec.GPU || seen[r.ID] {
			continue
		}
		seen[r.ID] = true
		nvidia, amd := vendors(r)
		var forCUDA, forROCm string
		if nvidia {
			forCUDA = cudaName(r, root)
			cuda = append(cuda, forCUDA)
		}
		if amd {
			forROCm = rocmName(r, root)
			rocr, hip = append(rocr, forROCm), append(hip, strconv.Itoa(len(hip)))
		}
		if nvidia && forCUDA == "" || amd && forROCm == "" {
			return nil, fmt.Errorf("cannot show %s to the command: it has no UUID, and its driver offers this user no device %q", r.ID, r.Device)
		}
	}
	// HIP and OpenCL choose again among what ROCr shows, and HIP falls back on CUDA's variable.
	env = SetVariable(env, "CUDA_VISIBLE_DEVICES", strings.Join(cuda, ","))
	env = SetVariable(env, "ROCR_VISIBLE_DEVICES", strings.Join(rocr, ","))
	env = SetVariable(env, "HIP_VISIBLE_DEVICES", strings.Join(hip, ","))
	env = SetVariable(env, "CUDA_DEVICE_ORDER", "PCI_BUS_ID")
	return WithoutVariable(env, "GPU_DEVICE_ORDINAL"), nil
}

// SetVariable returns a copy of an environment with one variable set.
func SetVariable(env []string, name, value string) []string {
	return append(WithoutVariable(env, name), name+"="+value)
}

// WithoutVariable returns a copy of an environment with one variable unset.
func WithoutVariable(env []string, name string) []string {
	return slices.DeleteFunc(slices.Clone(env), func(entry string) bool { return strings.HasPrefix(entry, name+"=") })
}

// vendors says whose a GPU may be. One from a host list may be either's.
func vendors(r hard.Resource) (nvidia, amd bool) {
	vendor, model := r.Attributes[codec.KeyVendor], r.Attributes[codec.KeyModel]
	switch {
	case vendor.Text() != "":
		return vendor.Has("nvidia"), vendor.Has("amd")
	case amdID.MatchString(r.Device), model.Has("amd"):
		return false, true
	case nvidiaID.MatchString(r.Device), model.Has("nvidia"):
		return true, false
	}
	return true, true
}

// byIndex numbers a GPU that was described by a file, and not found on this machine.
func byIndex(r hard.Resource) string {
	if r.Index >= firstPartition {
		return ""
	}
	return strconv.Itoa(r.Index)
}

func cudaName(r hard.Resource, root fs.FS) string {
	if nvidiaID.MatchString(r.Device) {
		return r.Device
	}
	const dir = "proc/driver/nvidia/gpus"
	cards, _ := fs.ReadDir(root, dir)
	if len(cards) == 0 || !pciAddress.MatchString(r.Device) {
		return byIndex(r)
	}
	n := 0
	for _, card := range cards {
		minor := fields(root, dir+"/"+card.Name()+"/information", ":")["Device Minor"]
		if !usable(root, "dev/nvidia"+minor) {
			continue
		}
		if strings.EqualFold(card.Name(), r.Device) {
			return strconv.Itoa(n)
		}
		n++
	}
	return ""
}

func rocmName(r hard.Resource, root fs.FS) string {
	if id := amdID.FindStringSubmatch(r.Device); id != nil {
		return "GPU-" + id[1]
	}
	agents, address := rocmAgents(root), pciAddress.FindStringSubmatch(r.Device)
	if len(agents) == 0 || address == nil {
		return byIndex(r)
	}
	hex := func(i int) uint64 {
		n, _ := strconv.ParseUint(address[i], 16, 32)
		return n
	}
	// The partitions of a card are numbered in the order of their render nodes.
	agents = slices.DeleteFunc(agents, func(a agent) bool { return a.domain != hex(1) || a.location&0xffff>>3 != hex(2)<<5|hex(3) })
	slices.SortFunc(agents, func(a, b agent) int { return cmp.Compare(a.minor, b.minor) })
	if partition, _ := strconv.Atoi(address[4]); partition < len(agents) {
		return agents[partition].ordinal
	}
	return ""
}

// An agent is a device of AMD's compute driver.
type agent struct {
	domain, location, minor uint64
	ordinal                 string // among those that this process can use; empty for the rest
}

// rocmAgents lists the devices in ROCr's order, which is the driver's and not the bus's.
func rocmAgents(root fs.FS) (agents []agent) {
	const dir = "sys/class/kfd/kfd/topology/nodes"
	nodes, _ := fs.ReadDir(root, dir)
	visible := 0
	for n := range nodes {
		properties := fields(root, fmt.Sprintf("%s/%d/properties", dir, n), " ")
		number := func(key string) uint64 {
			value, _ := strconv.ParseUint(properties[key], 10, 64)
			return value
		}
		if number("simd_count") == 0 {
			continue
		}
		a := agent{domain: number("domain"), location: number("location_id"), minor: number("drm_render_minor")}
		if usable(root, fmt.Sprint("dev/dri/renderD", a.minor)) {
			a.ordinal = strconv.Itoa(visible)
			visible++
		}
		agents = append(agents, a)
	}
	return agents
}

func fields(root fs.FS, path, separator string) map[string]string {
	text, _ := fs.ReadFile(root, path)
	all := map[string]string{}
	for line := range strings.Lines(string(text)) {
		key, value, _ := strings.Cut(line, separator)
		all[key] = strings.TrimSpace(value)
	}
	return all
}

func usable(root fs.FS, device string) bool {
	f, err := root.Open(device)
	return err == nil && f.Close() == nil
}

package sysfs

import (
	"cmp"
	"context"
	"encoding/xml"
	"fmt"
	"os/exec"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/gohard/go-hard/contrib/probe/internal/machine"
)

const nvidiaTimeout = 30 * time.Second

func runNVIDIASMI(ctx context.Context, args ...string) (string, error) {
	ctx, cancel := context.WithTimeout(ctx, nvidiaTimeout)
	defer cancel()
	cmd := exec.CommandContext(ctx, "nvidia-smi", args...)
	cmd.WaitDelay = time.Second
	out, err := cmd.Output()
	return string(out), err
}

// An nvidiaReport is what nvidia-smi says of the GPUs that this process can use.
type nvidiaReport struct {
	GPUs []nvidiaGPU `xml:"gpu"`

	answered bool
	list     string // of nvidia-smi -L, which alone has the UUIDs of MIG devices
}

type nvidiaGPU struct {
	ID      string `xml:"id,attr"`
	Model   string `xml:"product_name"`
	UUID    string `xml:"uuid"`
	Memory  string `xml:"fb_memory_usage>total"`
	Clock   string `xml:"max_clocks>sm_clock"`
	MIGMode string `xml:"mig_mode>current_mig"`
	MIG     []struct {
		Index           string `xml:"index"`
		GPUInstance     string `xml:"gpu_instance_id"`
		ComputeInstance string `xml:"compute_instance_id"`
		Memory          string `xml:"fb_memory_usage>total"`
	} `xml:"mig_devices>mig_device"`
}

func (g nvidiaGPU) address() string { return pciAddress(g.ID) }

// pciAddress writes nvidia-smi's 00000000:3B:00.0 as the kernel does.
func pciAddress(id string) string {
	domain, rest, _ := strings.Cut(strings.ToLower(strings.TrimSpace(id)), ":")
	return fmt.Sprintf("%04s:%s", strings.TrimLeft(domain, "0"), rest)
}

func (s *system) askNVIDIA(ctx context.Context) nvidiaReport {
	var report nvidiaReport
	if s.nvidiaSMI == nil {
		return report
	}
	out, err := s.nvidiaSMI(ctx, "-q", "-x")
	if err != nil || xml.Unmarshal([]byte(out), &report) != nil {
		return nvidiaReport{}
	}
	report.answered = true
	if slices.ContainsFunc(report.GPUs, func(g nvidiaGPU) bool { return len(g.MIG) > 0 }) {
		report.list, _ = s.nvidiaSMI(ctx, "-L") // without it, MIG devices go by their long names
	}
	return report
}

// nvidiaGPUs returns a card as one GPU, or as its MIG devices.
func (s *system) nvidiaGPUs(whole machine.GPU, report nvidiaReport) []machine.GPU {
	address := whole.Device
	driver := s.fields(nvidiaDir + "/" + address + "/information")
	if model := driver["model"]; model != "Unknown" {
		whole.Model = model
	}
	if uuid := driver["gpu uuid"]; strings.HasPrefix(uuid, "GPU-") && !strings.Contains(uuid, "?") {
		whole.Device = uuid
	}
	i := slices.IndexFunc(report.GPUs, func(g nvidiaGPU) bool { return g.address() == address })
	if i < 0 {
		minor := parseNumber(driver["device minor"])
		whole.Offered = !s.live || !report.answered && minor >= 0 && s.canOpen(fmt.Sprintf("/dev/nvidia%d", minor))
		return []machine.GPU{whole}
	}
	g := report.GPUs[i]
	whole.Offered, whole.Model, whole.VRAM = true, cmp.Or(g.Model, whole.Model), uint64(parseSize(g.Memory))
	if megahertz := parseNumber(strings.TrimSuffix(g.Clock, " MHz")); megahertz > 0 && megahertz < 1e6 {
		whole.Clock = uint64(megahertz) * 1e6
	}
	if strings.HasPrefix(g.UUID, "GPU-") {
		whole.Device = g.UUID
	}
	if g.MIGMode != "Enabled" {
		return []machine.GPU{whole}
	}
	return migDevices(whole, g, report.list)
}

var migLine = regexp.MustCompile(`^\s+MIG\s+(\S+)\s+Device\s+(\d+):\s+\(UUID: (MIG-[^)]+)\)`)

// migDevices numbers each device by its instance ids, which stay the same when
// a container sees only some. A card in MIG mode cannot be used whole.
func migDevices(whole machine.GPU, g nvidiaGPU, list string) []machine.GPU {
	const computeInstances = 8
	listed, ours := make(map[string][]string), false
	for line := range strings.Lines(list) {
		if strings.HasPrefix(line, "GPU ") {
			ours = strings.Contains(line, g.UUID)
		} else if m := migLine.FindStringSubmatch(line); ours && m != nil {
			listed[m[2]] = m
		}
	}
	var gpus []machine.GPU
	for _, mig := range g.MIG {
		gi, ci := parseNumber(mig.GPUInstance), parseNumber(mig.ComputeInstance)
		if gi < 0 || ci < 0 || ci >= computeInstances || gi >= machine.MaxPartitions/computeInstances {
			continue
		}
		d := whole
		d.Index, d.VRAM = machine.PartitionIndex(whole.Index, int(gi*computeInstances+ci)), uint64(parseSize(mig.Memory))
		d.Device, d.Model = fmt.Sprintf("MIG-%s/%d/%d", g.UUID, gi, ci), whole.Model+" MIG"
		if m := listed[mig.Index]; m != nil {
			d.Device, d.Model = m[3], d.Model+" "+m[1]
		}
		gpus = append(gpus, d)
	}
	if len(gpus) == 0 {
		whole.Offered = false
		return []machine.GPU{whole}
	}
	return gpus
}

// nvidiaLoads returns the percentage that each card is busy, by address.
func (s *system) nvidiaLoads(ctx context.Context) map[string]int64 {
	loads := make(map[string]int64)
	if s.nvidiaSMI == nil {
		return loads
	}
	out, _ := s.nvidiaSMI(ctx, "--query-gpu=pci.bus_id,utilization.gpu", "--format=csv,noheader,nounits")
	for line := range strings.Lines(out) {
		if id, percent, ok := strings.Cut(line, ","); ok {
			loads[pciAddress(id)] = parseNumber(strings.TrimSpace(percent))
		}
	}
	return loads
}

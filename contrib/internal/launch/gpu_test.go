package launch

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"testing/fstest"

	"github.com/gohard/go-hard/codec"
	"github.com/gohard/go-hard/hard"
)

func gpu(index int, vendor, device string) hard.Resource {
	r := hard.Resource{ID: fmt.Sprint("lab/gpu/", index), Kind: codec.GPU, Index: index, Device: device}
	if vendor != "" {
		r.Attributes = codec.Attributes{codec.KeyVendor: codec.Text(vendor)}
	}
	return r
}

// mixedHost has three NVIDIA cards, of which the first is closed to this user, and three AMD
// cards. Their driver lists a closed one, then c1 in two partitions, then 43.
func mixedHost() fstest.MapFS {
	root := fstest.MapFS{"dev/nvidia0": {}, "dev/nvidia1": {}, "dev/dri/renderD129": {}, "dev/dri/renderD130": {}, "dev/dri/renderD131": {}}
	for i, bus := range []string{"17", "65", "ca"} {
		root["proc/driver/nvidia/gpus/0000:"+bus+":00.0/information"] = &fstest.MapFile{Data: fmt.Appendf(nil, "Model: \t T4\nDevice Minor: \t %d\n", 2-i)}
	}
	for n, location := range []int{0, 0x0300, 0xc100, 0xc101, 0x4300} {
		root[fmt.Sprintf("sys/class/kfd/kfd/topology/nodes/%d/properties", n)] = &fstest.MapFile{
			Data: fmt.Appendf(nil, "simd_count %d\nlocation_id %d\ndomain 0\ndrm_render_minor %d\n", min(n, 1)*416, location, 127+n),
		}
	}
	return root
}

func TestGPUsAreShownAsEachLibraryNamesThem(t *testing.T) {
	const uuid, amd = "GPU-5c1e0a4e-77aa-4b1c-9d01-3f2a6b8c9d0e", "GPU-00a1b2c3d4e5f607"
	type list = []hard.Resource
	for name, c := range map[string]struct {
		gpus list
		want string // CUDA's, ROCr's and HIP's lists, or "" for an error
	}{
		"none":                  {list{{Kind: codec.Core}}, "||"},
		"NVIDIA":                {list{gpu(3, "NVIDIA", uuid), gpu(1009, "NVIDIA", "MIG-"+uuid+"/1/1")}, uuid + ",MIG-" + uuid + "/1/1||"},
		"two shares of one":     {list{gpu(3, "NVIDIA", uuid), gpu(3, "NVIDIA", uuid)}, uuid + "||"},
		"NVIDIA by address":     {list{gpu(5, "NVIDIA", "0000:ca:00.0")}, "1||"},
		"AMD":                   {list{gpu(2, "AMD", amd)}, "|" + amd + "|0"},
		"AMD as hwloc has it":   {list{gpu(2, "AMD", amd[4:])}, "|" + amd + "|0"},
		"AMD by address":        {list{gpu(2, "AMD", "0000:43:00.0"), gpu(5001, "AMD", "0000:c1:00.0/1")}, "|2,1|0,1"},
		"both, told by UUID":    {list{gpu(0, "", uuid), gpu(1, "", amd)}, uuid + "|" + amd + "|0"},
		"from a host list":      {list{gpu(2, "", ""), gpu(3, "", "")}, "2,3|2,3|0,1"},
		"a device that lists":   {list{gpu(2, "NVIDIA", "GPU-a,0,1")}, "2||"},
		"another vendor's":      {list{gpu(0, "Intel", "0000:4d:00.0")}, "||"},
		"NVIDIA, closed":        {list{gpu(1, "NVIDIA", "0000:17:00.0")}, ""},
		"AMD, closed":           {list{gpu(0, "AMD", "0000:03:00.0")}, ""},
		"a partition not there": {list{gpu(5002, "AMD", "0000:c1:00.0/2")}, ""},
		"a nameless partition":  {list{gpu(1001, "NVIDIA", "")}, ""},
	} {
		env, err := ShowGPUs([]string{"HOME=/home/ada", "CUDA_VISIBLE_DEVICES=7", "GPU_DEVICE_ORDINAL=7"}, c.gpus, mixedHost())
		if c.want == "" {
			if err == nil || !strings.Contains(err.Error(), c.gpus[0].ID) {
				t.Errorf("%s: got %v, %v; want an error that names the GPU", name, env, err)
			}
			continue
		}
		lists := strings.Split(c.want, "|")
		want := []string{"HOME=/home/ada", "CUDA_VISIBLE_DEVICES=" + lists[0], "ROCR_VISIBLE_DEVICES=" + lists[1], "HIP_VISIBLE_DEVICES=" + lists[2], "CUDA_DEVICE_ORDER=PCI_BUS_ID"}
		if err != nil || !slices.Equal(env, want) {
			t.Errorf("%s: got %v, %v; want %v", name, env, err, want)
		}
	}
}

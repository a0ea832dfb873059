package des

import (
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/gohard/go-hard/codec"
)

func (g *group) readLabels() error {
	return eachEquation(g.labels, func(t *test) error {
		key := codec.Key(t.name.key())
		if _, ok := g.ownLabels[key]; ok {
			return t.name.Errorf("label %s is given twice", t.name)
		}
		if t.value.is("{") {
			return t.value.Errorf("expected the text of label %s, found a set", t.name)
		}
		if g.ownLabels == nil {
			g.ownLabels = make(codec.Labels)
		}
		g.ownLabels[key] = t.value.text
		return nil
	})
}

// An inheritance is the labels and links of a group and of all above it.
type inheritance struct {
	labels codec.Labels
	links  []codec.Link
}

// levelKey is the label that names a host's group at a height: group, group2 and so on.
func levelKey(height int) codec.Key {
	if height == 1 {
		return "group"
	}
	return codec.Key("group" + strconv.Itoa(height))
}

// inherit adds what a group says to what it has from above. The nearer wins.
func (b *systemBuilder) inherit(g, above *group) (*inheritance, error) {
	from := &inheritance{}
	if above != nil {
		if above.passed == nil {
			var err error
			if above.passed, err = b.inherit(above, above.above); err != nil {
				return nil, err
			}
		}
		from = above.passed
	}
	if g.height == 0 && g.ownLabels == nil && g.links == nil {
		return from, nil
	}
	if err := b.details.spend(g.name, len(from.labels)+len(from.links), 1); err != nil {
		return nil, err
	}
	both := &inheritance{labels: make(codec.Labels), links: slices.Concat(g.links, from.links)}
	maps.Copy(both.labels, from.labels)
	if g.height > 0 {
		both.labels[levelKey(g.height)] = g.pattern.first()
	}
	maps.Copy(both.labels, g.ownLabels)
	return both, nil
}

func (b *systemBuilder) appendHosts(hosts []codec.Host, g *group) ([]codec.Host, error) {
	var key strings.Builder
	for _, d := range g.dies {
		key.WriteString(strconv.Itoa(d.name.offset) + ",")
	}
	key.WriteString(":" + g.attributesText)
	hw, ok := b.hardware[key.String()]
	var err error
	if !ok {
		if hw, err = b.hardwareOf(g); err != nil {
			return nil, err
		}
		b.hardware[key.String()] = hw
	}
	matrices := len(g.latencies) + len(g.distances)
	for _, row := range g.latencies {
		matrices += len(row) / 16 // checking one costs far less than checking a label
	}
	var has *inheritance
	var above *group
	for name := range g.pattern.names() {
		if next := b.above[member{group: g, nth: len(hosts) - g.first}]; has == nil || next != above {
			if has, err = b.inherit(g, next); err != nil {
				return nil, err
			}
			above = next
		}
		if err := b.details.spend(g.name, len(has.labels)+len(has.links)+matrices, 1); err != nil {
			return nil, err
		}
		hosts = append(hosts, codec.Host{
			Name: name, Attributes: hw.attributes, Vnodes: hw.vnodes, Part: g.part,
			Labels: has.labels, Links: has.links, CoreLatency: g.latencies, NUMADistances: g.distances,
		})
	}
	return hosts, nil
}

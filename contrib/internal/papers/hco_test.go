package papers

import (
	"context"
	"errors"
	"io"
	"math"
	"reflect"
	"testing"

	"github.com/gohard/go-hard/contrib/internal/simreport"
)

func hcoFigure(t *testing.T, e HCO, measure string, x float64) (float64, []HCOResult) {
	t.Helper()
	results, err := e.Run(t.Context(), 1)
	if err != nil {
		t.Fatal(err)
	}
	for _, r := range results {
		if r.Measure == measure && r.X == x {
			return r.Value, results
		}
	}
	t.Fatalf("%v has no %s at %v", e, measure, x)
	return 0, nil
}

func TestHCOFindsNearerResourcesThanSWORD(t *testing.T) {
	near, results := hcoFigure(t, HCO{HCOSmall, WithoutToken, MinHCONodes}, hcoLocality, 15)
	if far, _ := hcoFigure(t, HCO{HCOSmall, SWORD, MinHCONodes}, hcoLocality, 15); near <= far {
		t.Errorf("within 15 hops, HCO met %v and SWORD %v", near, far)
	}
	if err := (simreport.Page{Sections: HCOSections(results)}).WriteHTML(io.Discard); err != nil {
		t.Error(err)
	}
}

func TestWithholdingTheTokenCostsWhatSwitchingItOffDoes(t *testing.T) {
	cost := map[string]float64{}
	for _, scheme := range []HCOScheme{WithToken, WithoutToken} {
		_, results := hcoFigure(t, HCO{HCOLarge, scheme, MinHCONodes}, hcoLogical, hcoMostTypes)
		for _, r := range results {
			if r.Measure == hcoLogical && r.X == hcoMostTypes {
				cost[scheme.String()+": "+r.Scheme] = r.Value
			}
		}
	}
	with, withheld, without := cost["HCO: HCO"], cost["HCO: HCO/o"], cost["HCO/o: HCO/o"]
	if with >= without || math.Abs(withheld/without-1) > 0.02 {
		t.Errorf("messages, by run and scheme: %v", cost)
	}
}

func TestHCODeadlinesMakeFewerAnswersLate(t *testing.T) {
	plain, results := hcoFigure(t, HCO{HCOSmall, WithToken, MinHCONodes}, hcoOverdue, 5000)
	if driven := results[len(results)-1]; driven.Value > plain*0.8 {
		t.Errorf("%v answers were late, and %v under %s", plain, driven.Value, driven.Scheme)
	}
}

func TestHCOTokenPaysOffInALargeCluster(t *testing.T) {
	with, first := hcoFigure(t, HCO{HCOToken, WithToken, MinHCONodes}, hcoByCluster, 8)
	if without, _ := hcoFigure(t, HCO{HCOToken, WithoutToken, MinHCONodes}, hcoByCluster, 8); with >= without {
		t.Errorf("eight nodes took %v messages with the token, and %v without", with, without)
	}
	if _, second := hcoFigure(t, HCO{HCOToken, WithToken, MinHCONodes}, hcoByCluster, 8); !reflect.DeepEqual(first, second) {
		t.Error("one seed gave two results")
	}
}

func TestHCOStopsWhenCancelledAndRefusesBadSizes(t *testing.T) {
	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	for _, e := range HCORuns() {
		if _, err := e.Run(ctx, 1); !errors.Is(err, context.Canceled) {
			t.Errorf("%v: %v", e, err)
		}
	}
	if _, err := (HCO{Nodes: 3}).Run(t.Context(), 1); err == nil {
		t.Error("three nodes were accepted")
	}
}

func TestTransitStubDistancesAreAMetric(t *testing.T) {
	for _, shape := range []transitStub{ts5kLarge, ts5kSmall} {
		n := shape.draw(1, hcoLandmarks)
		if len(n.sites) < MaxHCONodes {
			t.Errorf("%s has %d sites", shape.name, len(n.sites))
		}
		for a := range 40 {
			for b := range a {
				d := n.hops(a, b)
				if d != n.hops(b, a) || d >= unreached || d > n.hops(a, 50)+n.hops(50, b) || a < hcoLandmarks && d < 4 {
					t.Fatalf("%s: %d and %d are %d hops apart", shape.name, a, b, d)
				}
			}
		}
	}
}

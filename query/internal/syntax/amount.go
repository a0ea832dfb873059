package syntax

// This file turns counts into amounts, and holds them to the limits.

import (
	"math"
	"slices"

	"github.com/gohard/go-hard/codec"
)

func setCopies(it *Item, least, most codec.Value) error {
	for _, v := range []codec.Value{least, most} {
		if n, whole := v.Uint(); !whole || v.Dimension() != codec.Plain || n > MaxMembers {
			return it.Errorf("a bracket is repeated a whole number of times, at most %d, so not %s", MaxMembers, v)
		}
	}
	it.Least, it.Most = int64(least.Float()), int64(most.Float())
	return checkOrder(it, least, most)
}

func setAmounts(it *Item, least, most codec.Value) (err error) {
	it.Measure = most.Dimension()
	switch {
	case least.Dimension() != it.Measure && least != codec.Number(0, codec.Plain):
		return it.Errorf("both ends of a range need the same sort of unit, as in 8GiB..32GiB, but these are %s and %s", least, most)
	case it.Measure != codec.Plain && it.Measure != codec.Bytes:
		return it.Errorf("%s is a %s, but an amount is a plain number or a size such as 32GiB", most, it.Measure)
	case it.Kind == codec.Memory && it.Measure != codec.Bytes:
		return it.Errorf("memory needs a unit, as in %sGiB or %sMB", most, most)
	case (it.Kind == codec.Core || it.Kind == codec.GPU) && it.Measure != codec.Plain:
		return it.Errorf("a %s is counted, as in 4 %s, so it cannot be %s", it.Kind, it.Kind, most)
	}
	if it.Least, err = amount(it, least); err != nil {
		return err
	}
	if it.Most, err = amount(it, most); err != nil {
		return err
	}
	return checkOrder(it, least, most)
}

func checkOrder(it *Item, least, most codec.Value) error {
	if it.Least > it.Most {
		return it.Errorf("a range runs upwards: write %s..%s", most, least)
	}
	return nil
}

func amount(it *Item, v codec.Value) (int64, error) {
	if it.Measure == codec.Bytes {
		if v.Float() > MaxBytes {
			return 0, it.Errorf("an amount may be at most %s, and %s is more", codec.Number(MaxBytes, codec.Bytes), v)
		}
		if n, whole := v.Uint(); whole {
			return int64(n), nil
		}
		return int64(math.Ceil(v.Float())), nil
	}
	if v.Float() > MaxCount {
		return 0, it.Errorf("a count may be at most %d, and %s is more", MaxCount, v)
	}
	exact := v.Float() * float64(codec.Whole)
	if math.Abs(exact-math.Round(exact)) > 1e-12*exact {
		return 0, it.Errorf("a %s divides into thousandths, and %s is finer than that", it.Kind, v)
	}
	return int64(math.Round(exact)), nil
}

// members counts what fitting would have to place one by one.
func members(b *Bracket) (total int64, err error) {
	spread := slices.ContainsFunc(b.Rules, func(r *Rule) bool { return r.Verb == Spread && !r.Prefer })
	for _, it := range b.Items {
		n := int64(1)
		if it.Bracket != nil {
			if n, err = members(it.Bracket); err != nil {
				return 0, err
			}
			n = n*max(it.Most, 1) + min(it.Most, 1)
		} else if spread && it.Measure == codec.Plain {
			n = max(1, it.Most/int64(codec.Whole))
		}
		if total += n; total > MaxMembers+codec.MaxDepth {
			return 0, it.Errorf("with every bracket repeated this has more than %d items and spread units, which is the most allowed", MaxMembers)
		}
	}
	return total, nil
}

// Package lists has the few operations on slices that the standard library lacks.
package lists

import (
	"cmp"
	"slices"
)

// Keep returns a copy with only the items that fit.
func Keep[S ~[]T, T any](items S, fits func(T) bool) S {
	return Drop(items, func(item T) bool { return !fits(item) })
}

// Drop returns a copy without the items that fit.
func Drop[S ~[]T, T any](items S, fits func(T) bool) S {
	return slices.DeleteFunc(slices.Clone(items), fits)
}

// Map converts each item. It returns nil for none.
func Map[T, U any](items []T, convert func(T) U) (converted []U) {
	for _, item := range items {
		converted = append(converted, convert(item))
	}
	return converted
}

// Strings converts the values of a string type.
func Strings[S ~string](values ...S) []string {
	return Map(values, func(value S) string { return string(value) })
}

// Count is the number of items that fit.
func Count[T any](items []T, fits func(T) bool) (n int) {
	for _, item := range items {
		if fits(item) {
			n++
		}
	}
	return n
}

// Add is append for those of more that the list lacks.
func Add[S ~[]T, T comparable](items S, more ...T) S {
	for _, item := range more {
		if !slices.Contains(items, item) {
			items = append(items, item)
		}
	}
	return items
}

// Distinct returns the items of all the lists, sorted and once each.
func Distinct[T cmp.Ordered](all ...[]T) []T {
	items := slices.Concat(all...)
	slices.Sort(items)
	return slices.Compact(items)
}

// Joined adds the items of one list to another, and makes one of two that have the same key.
func Joined[T any](have, more []T, key func(T) string, join func(a, b T) T) []T {
	all, places := slices.Clone(have), map[string]int{}
	for i, item := range have {
		places[key(item)] = i
	}
	for _, item := range more {
		if i, known := places[key(item)]; known {
			all[i] = join(all[i], item)
		} else {
			places[key(item)], all = len(all), append(all, item)
		}
	}
	return all
}

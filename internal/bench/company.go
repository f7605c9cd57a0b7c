package main

import (
	"slices"
	"strconv"

	"dibs/internal/view"
	"dibs/store"
)

// company is the members of each department. Everybody's name is their id.
type company [][]string

const (
	// rootDepartment has all the others below it, and no members of its own.
	rootDepartment int64 = 1
	// The departments of the usual company.
	staffDepartment, visitorDepartment int64 = 2, 3

	// visitor opens the personal page, and presses nothing.
	visitor = "visitor"
)

func usualCompany() company { return company{people(0, staff), {visitor}} }

// newCompany has so many departments of one size.
func newCompany(departments, size int) (c company) {
	for i := range departments {
		c = append(c, people(i*size, size))
	}
	return c
}

func people(first, count int) []string {
	users := make([]string, count)
	for i := range users {
		users[i] = person(first + i)
	}
	return users
}

// departmentAt is the id of the department at a place in a company.
func departmentAt(place int) int64 { return rootDepartment + 1 + int64(place) }

func (c company) size() int { return len(slices.Concat(c...)) }

func (c company) departments() []store.Department {
	all := []store.Department{{ID: rootDepartment, Name: "总部"}}
	for i := range c {
		all = append(all, store.Department{ID: departmentAt(i), Name: "部门 " + strconv.Itoa(i+1), Parent: rootDepartment})
	}
	return all
}

func (c company) members(department int64) []store.Member {
	place := int(department - departmentAt(0))
	if place < 0 || place >= len(c) {
		return nil
	}
	return view.Map(c[place], func(user string) store.Member {
		return store.Member{ID: user, Name: user, Active: true, Departments: []int64{department}}
	})
}

// reading stores the company in a store that has no directory yet.
func (c company) reading() store.UpdateDirectory {
	update := store.UpdateDirectory{App: appQueue, Departments: c.departments(), Last: true}
	for _, d := range update.Departments {
		update.Members = append(update.Members, c.members(d.ID)...)
	}
	return update
}

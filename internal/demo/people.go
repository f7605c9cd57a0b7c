package demo

import (
	"cmp"
	"fmt"

	"dibs/internal/wecomsim"
)

const staffSize = 3000

// The numbers of the departments and tags, which the manual's examples use.
const (
	engineering = iota + 2
	operations
	finance
	sales
	east
	south
	north
)

const (
	seniors = iota + 1
	onCall
	treasurers
)

var departments = []wecomsim.Department{
	{ID: wecomsim.RootDepartment, Name: "示例公司", Leaders: []string{"sunqi"}},
	{ID: engineering, Name: "工程部", Leaders: []string{"u0001"}},
	{ID: operations, Name: "运维部", Leaders: []string{"wangwu"}},
	{ID: finance, Name: "财务部", Leaders: []string{"zhaoliu"}},
	{ID: sales, Name: "销售部", Leaders: []string{"u0251"}},
	{ID: east, Parent: sales, Name: "华东区", Leaders: []string{"u0301"}},
	{ID: south, Parent: sales, Name: "华南区", Leaders: []string{"u1201"}},
	{ID: north, Parent: sales, Name: "华北区", Leaders: []string{"u2101"}},
}

var tags = []wecomsim.Tag{
	{ID: seniors, Name: "骨干"},
	{ID: onCall, Name: "值班", Departments: []int{operations}},
	{ID: treasurers, Name: "财务审批"},
}

// people are five whom examples can name, and the staff u0001 to u3000. The
// first has the mobile 13800138000, and each has a mailbox at example.com. No
// name contains another.
func people() []wecomsim.User {
	users := []wecomsim.User{
		{ID: "zhangsan", Name: "张三", Departments: []int{operations}, Tags: []int{seniors}},
		{ID: "lisi", Name: "李四", Departments: []int{operations}, Tags: []int{seniors}},
		{ID: "wangwu", Name: "王五", Departments: []int{operations}, Tags: []int{seniors}},
		{ID: "zhaoliu", Name: "赵六", Departments: []int{finance}, Tags: []int{seniors, treasurers}},
		{ID: "sunqi", Name: "孙七", Departments: []int{wecomsim.RootDepartment}, Tags: []int{seniors, treasurers}},
	}
	// The lengths are coprime, so no name comes twice in 23 × 13 × 11.
	surnames, first, second := []rune("王李张刘陈杨黄赵吴周徐孙马朱胡郭何林高罗郑梁谢"), []rune("子文思嘉雨晓志明海若景书天"), []rune("涵轩宁华然远清瑞安平阳")
	for i, user := range wecomsim.Crowd(staffSize) {
		user.Name = string([]rune{surnames[i%len(surnames)], first[i%len(first)], second[i%len(second)]})
		user.Departments = []int{departmentOfStaff(i)}
		users = append(users, user)
	}
	for i := range users {
		user := &users[i]
		user.Leader, user.Mobile, user.Email = leaderOf(*user), fmt.Sprintf("138%08d", 138000+i), user.ID+"@example.com"
	}
	return users
}

func departmentOfStaff(i int) int {
	switch {
	case i < 200:
		return engineering
	case i < 250:
		return finance
	case i < 300:
		return sales
	}
	return east + (i-300)/900
}

// leaderOf is the leader of a person's department or, for that leader, of the one above.
func leaderOf(user wecomsim.User) string {
	// departments is in the order of its ids.
	home := departments[user.Departments[0]-1]
	switch {
	case home.Leaders[0] != user.ID:
		return home.Leaders[0]
	case home.ID == wecomsim.RootDepartment:
		return ""
	}
	return departments[cmp.Or(home.Parent, wecomsim.RootDepartment)-1].Leaders[0]
}

"""Payroll queries over a made-up company."""

from dataclasses import dataclass
from typing import Literal


@dataclass(frozen=True)
class Employee:
    employee_number: str
    full_name: str
    department_code: str
    pay_grade: str


@dataclass(frozen=True)
class Department:
    title: str
    head_employee_number: str
    annual_budget: int


@dataclass(frozen=True)
class Deductions:
    income_tax: int
    pension: int


@dataclass(frozen=True)
class Payslip:
    net_pay: int
    overtime_hours: int
    deductions: Deductions


class PayrollError(Exception):
    """The payroll system could not answer."""


def make_tools():
    """Build the tools with fresh state."""
    employees = {
        e.employee_number: e
        for e in [
            Employee("E2041", "Ilsa Varnook", "FIN", "G4"),
            Employee("E2187", "Tobin Quarrell", "LOG", "G2"),
            Employee("E2305", "Mirel Oxbury", "FIN", "G7"),
            Employee("E2466", "Davo Pellinger", "LOG", "G6"),
        ]
    }
    departments = {
        "FIN": Department("Finance and Treasury", "E2305", 842000),
        "LOG": Department("Inbound Logistics", "E2466", 517000),
    }
    rates = {"G2": 21.75, "G4": 28.25, "G6": 39.5, "G7": 46.75}
    payslips = {
        ("E2041", "March"): Payslip(3613, 12, Deductions(871, 226)),
        ("E2041", "April"): Payslip(3409, 3, Deductions(804, 219)),
        ("E2187", "March"): Payslip(2958, 18, Deductions(593, 174)),
        ("E2187", "April"): Payslip(2731, 6, Deductions(548, 167)),
        ("E2305", "March"): Payslip(5284, 0, Deductions(1822, 374)),
        ("E2466", "March"): Payslip(4677, 4, Deductions(1485, 316)),
    }
    leave = {"E2041": (17, 8), "E2187": (23, 9), "E2305": (14, 5), "E2466": (26, 7)}
    archive_ready = False

    def require(table, key):
        if key not in table:
            raise PayrollError(f"No record exists for {key!r}.")
        return table[key]

    def search_employees_by_name(name_fragment: str) -> list[Employee]:
        """Return every employee whose name contains the given text.

        Args:
            name_fragment: All or part of a name, in any case.
        """
        return [e for e in employees.values() if name_fragment.lower() in e.full_name.lower()]

    def retrieve_employee(employee_number: str) -> Employee:
        """Retrieve one employee's record.

        Args:
            employee_number: The letter E followed by four digits.
        """
        return require(employees, employee_number)

    def retrieve_department(department_code: str) -> Department:
        """Retrieve a department's title, head and budget.

        Args:
            department_code: The three-letter department code.
        """
        return require(departments, department_code.upper())

    def retrieve_hourly_rate(pay_grade: str) -> float:
        """Retrieve the standard hourly rate of a pay grade.

        Args:
            pay_grade: The letter G followed by a digit.
        """
        return require(rates, pay_grade.upper())

    def retrieve_payslip(employee_number: str, month_name: str) -> Payslip:
        """Retrieve a payslip from this year's archive.

        Args:
            employee_number: Whose payslip to retrieve.
            month_name: The month's full English name.
        """
        nonlocal archive_ready
        if not archive_ready:
            archive_ready = True
            raise TimeoutError("The payslip archive did not respond in time.")
        return require(payslips, (employee_number, month_name.capitalize()))

    def count_remaining_leave_days(employee_number: str, leave_type: Literal["vacation", "sick"] = "vacation") -> int:
        """Count the days of leave an employee may still take this year.

        Args:
            employee_number: Whose leave to count.
            leave_type: Which allowance to count.
        """
        return require(leave, employee_number)[require({"vacation": 0, "sick": 1}, leave_type)]

    def calculate_gross_pay(hourly_rate: float, hours_worked: float) -> float:
        """Calculate pay before deductions.

        Args:
            hourly_rate: The pay for one hour.
            hours_worked: The number of hours to pay.
        """
        return round(hourly_rate * hours_worked, 2)

    return [
        search_employees_by_name,
        retrieve_employee,
        retrieve_department,
        retrieve_hourly_rate,
        retrieve_payslip,
        count_remaining_leave_days,
        calculate_gross_pay,
    ]


TOOLS = make_tools()

from argparse import ArgumentParser
from typing import Any

from django.core.management.base import BaseCommand, CommandError
from django.db import transaction

from registry.accounts import invitations, staff
from registry.models import User


class Command(BaseCommand):
    help = "Let a locked-out user back in: clear their password and second factor, and print a one-time link."

    def add_arguments(self, parser: ArgumentParser) -> None:
        parser.add_argument("email", help="the address that the user signs in with")
        parser.add_argument("--administrator", action="store_true", help="also make the user an administrator")

    @transaction.atomic
    def handle(self, *args: Any, email: str, administrator: bool, **options: Any) -> None:
        user = User.objects.filter(email=email.strip().lower()).first()
        if user is None:
            known = ", ".join(User.objects.filter(is_administrator=True).values_list("email", flat=True))
            raise CommandError(f"No account has the address {email}. The administrators are: {known or 'none'}.")
        staff.reset_sign_in(user, by=None)
        if administrator:
            staff.set_registry_roles(user, [*staff.registry_roles(user), staff.RegistryRole.ADMINISTRATOR], by=None)
        self.stdout.write(f"Give {user} this link. It works once, within {invitations.LIFETIME.days} days.")
        self.stdout.write(invitations.link_for(user))

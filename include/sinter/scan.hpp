// Recurrence.
#pragma once

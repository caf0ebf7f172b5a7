using System;
using System.Collections.Generic;

namespace Duplex
{
    /// <summary>Distinct individuals from one cast: the same ones that Python's Model.crowd gives for a seed.</summary>
    public static class Crowd
    {
        const long SeedStride = 7919; // places in the sequence from one seed's crowd to the next
        const long SeedPeriod = 16777213; // any further along, the sequence has too few digits left to tell NPCs apart

        /// <summary>
        /// Becomes individual `number` (from 0) of a crowd: mostly one character, partly another, with every dial
        /// turned a little. An ADAP crowd spreads over the sphere instead. Difficulty and context stay as they are.
        /// </summary>
        public static void JoinCrowd(this Controls controls, int number, long seed = 0)
        {
            var place = seed % SeedPeriod * SeedStride + number + 1;
            if (controls.Cast.LatentSize > 0)
                JoinSphere(controls, place);
            else
                JoinBlends(controls, place);
        }

        static void JoinBlends(Controls controls, long place)
        {
            var characters = controls.Cast.Characters;
            var dials = controls.Cast.Dials;
            var reach = controls.Cast.CrowdReach;
            var prime = 1;
            var own = (int)(Draw(place, ref prime) * characters.Count);
            var partner = (own + 1 + (int)(Draw(place, ref prime) * (characters.Count - 1))) % characters.Count;
            controls.Blend(characters[own].Name, characters[partner].Name, (float)(reach * Draw(place, ref prime) / 2));
            controls.Settings.dials.Clear(); // so that each dial starts from the blend's own setting
            for (var i = 0; i < dials.Count; i++)
            {
                var turn = Draw(place, ref prime) - 0.5;
                controls.SetDial(dials[i].Name, Towards(controls.GetDial(dials[i].Name), turn, reach));
            }
        }

        // Steps of Roberts' R2 sequence, since those of primes bunch up on a sphere.
        static void JoinSphere(Controls controls, long place)
        {
            if (controls.Cast.LatentFrom != null)
            {
                controls.SetLatent(0, 0, 0);
                return;
            }
            var z = 2 * Fraction(0.5 + place * 0.7548776662466927) - 1;
            var angle = 2 * Math.PI * Fraction(0.5 + place * 0.5698402909980532);
            var x = Math.Sqrt(1 - z * z) * Math.Cos(angle);
            var y = Math.Sqrt(1 - z * z) * Math.Sin(angle);
            var home = NearestLatent(controls.Cast.Characters, x, y, z);
            var reach = controls.Cast.CrowdReach;
            controls.SetLatent(Towards(home[0], x, reach), Towards(home[1], y, reach), Towards(home[2], z, reach));
        }

        static IReadOnlyList<float> NearestLatent(IReadOnlyList<Character> characters, double x, double y, double z)
        {
            var nearest = characters[0].Personality;
            for (var i = 1; i < characters.Count; i++)
            {
                var other = characters[i].Personality;
                if (x * other[0] + y * other[1] + z * other[2] > x * nearest[0] + y * nearest[1] + z * nearest[2])
                    nearest = other;
            }
            return nearest;
        }

        static float Towards(double from, double to, double share) => (float)((1 - share) * from + share * to);

        // Steps of a prime's square root fill [0, 1) evenly, so that even a small crowd has no twins.
        static double Draw(long place, ref int prime)
        {
            prime++;
            while (!IsPrime(prime))
                prime++;
            return Fraction(0.5 + place * Fraction(Math.Sqrt(prime)));
        }

        static double Fraction(double number) => number - Math.Floor(number);

        static bool IsPrime(int number)
        {
            for (var divisor = 2; divisor * divisor <= number; divisor++)
                if (number % divisor == 0)
                    return false;
            return true;
        }
    }
}

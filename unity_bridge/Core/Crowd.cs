using System;

namespace Duplex
{
    /// <summary>Distinct individuals from one cast: the same ones that Python's Model.crowd gives for a seed.</summary>
    public static class Crowd
    {
        /// <summary>
        /// Becomes individual `number` (from 0) of a crowd: mostly one character, partly another, with every dial
        /// turned a little. An ADAP crowd covers the whole sphere instead. Difficulty and context stay as they are.
        /// </summary>
        public static void JoinCrowd(this Controls controls, int number, int seed = 0)
        {
            var characters = controls.Cast.Characters;
            var dials = controls.Cast.Dials;
            var place = seed * 7919L + number + 1;
            if (controls.Cast.LatentSize > 0)
            {
                JoinSphere(controls, place);
                return;
            }
            var prime = 1;
            var own = (int)(Draw(place, ref prime) * characters.Count);
            var partner = (own + 1 + (int)(Draw(place, ref prime) * (characters.Count - 1))) % characters.Count;
            controls.Blend(characters[own].Name, characters[partner].Name, (float)(Draw(place, ref prime) / 2));
            for (var i = 0; i < dials.Count; i++)
                controls.SetDial(dials[i].Name, (float)(Draw(place, ref prime) - 0.5));
        }

        // Steps of Roberts' R2 sequence, since those of primes bunch up on a sphere.
        static void JoinSphere(Controls controls, long place)
        {
            var height = 2 * Fraction(0.5 + place * 0.7548776662466927) - 1;
            var angle = 2 * Math.PI * Fraction(0.5 + place * 0.5698402909980532);
            var radius = Math.Sqrt(1 - height * height);
            if (controls.Cast.LatentFrom != null)
                radius = height = 0;
            controls.SetLatent((float)(radius * Math.Cos(angle)), (float)(radius * Math.Sin(angle)), (float)height);
        }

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
